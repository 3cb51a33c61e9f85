"""The bundled models, as a Triton model repository."""
