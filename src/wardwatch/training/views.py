"""Which columns each of the detector's trees may read. A view is a family's trail and a role."""

from wardwatch.detections import MODELLED

VIEWS = {
    (family.modelled.trail, role): columns for family in MODELLED for role, columns in family.modelled.inputs.items()
}

WATCHED = {view: (*columns, *MODELLED[view[0]].modelled.volumes.get(view[1], ())) for view, columns in VIEWS.items()}
"""The columns in which novelty is sought: a tree's, then plain volumes, which no family claims."""
