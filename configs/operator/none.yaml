# No interventions.
name: none
