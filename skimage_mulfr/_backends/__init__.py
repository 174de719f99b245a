"""Measure a pair where its pixels are: in memory, in chunks or on a device."""
