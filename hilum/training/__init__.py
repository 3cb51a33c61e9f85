"""`hilum train`: recipes that train, export, quantise and evaluate a model. Needs torch."""
