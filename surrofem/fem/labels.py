"""The responses of the fixture solver, in words."""

LABELS = {
    "max_deformation_um": "largest deformation",
    "surface_error_um": "surface error",
    "flatness_um": "flatness after release",
    "min_reaction_N": "least reaction",
    "slip_margin_N": "slip margin",
    "min_clamp_force_N": "least screw clamp force",
    "hold_margin_N": "hold margin",
    "hold_probability": "probability of holding",
    "tolerance_probability": "probability of meeting the tolerance",
}
