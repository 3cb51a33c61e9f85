"""Calibration on the validation split, and evidence from the test split, for exported models."""
