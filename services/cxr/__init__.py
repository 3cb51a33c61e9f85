"""Radiograph classification: the NCID and CovIx ensembles."""
