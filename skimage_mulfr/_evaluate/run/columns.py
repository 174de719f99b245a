"""The names that scoring takes in a row, besides the metrics' columns."""

from ..checks.table import CHECKS

MEASURED = {check.column for check in CHECKS}
MEASURED |= {"features", "data_range", "bytes", "bpp", "flags", "findings", "notes", "rp2_db"}
MEASURED |= {"local_place", "local_box", "local_channel", "local_frame", "tone_channel"}
MEASURED |= {"brightness_shift", "contrast_gain", "channel_rp2", "exposure_gain", "exposure_offset"}
MEASURED |= {"frames", "flagged_frame", "flagged_frames", "worst_frames", "frame_numbers"}
MEASURED |= {"cause", "corrections", "align_shift", "align_offset"}
MEASURED |= {"frame_rp2", "rp2_min", "rp2_p5"}
