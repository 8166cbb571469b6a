"""The posterior of one data set under one prior, ready for the kernels."""
