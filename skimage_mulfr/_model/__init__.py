"""The MULFR model on tables of numbers. Nothing here knows of images."""
