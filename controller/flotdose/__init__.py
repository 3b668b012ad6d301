"""Reagent dosing for coal slime flotation: the models, the control step and the service."""
