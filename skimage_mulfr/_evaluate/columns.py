"""The names that scoring takes in a row."""

# What scoring writes besides the metrics' columns.
MEASURED = {"brightness_shift", "contrast_gain", "flags", "data_range", "bytes", "bpp"}
MEASURED |= {"frames", "flagged_frame", "flagged_frames", "rp2_min", "worst_frames", "frame_rp2"}
MEASURED |= {"rp2_local", "local_place", "local_box", "local_channel", "local_frame"}
MEASURED |= {"features", "findings", "notes"}
MEASURED |= {"channel_rp2", "exposure_gain", "exposure_offset"}
