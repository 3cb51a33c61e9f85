"""Segmentation: lungs and heart."""
