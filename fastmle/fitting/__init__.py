"""Fitting one sample or a batch."""
