# HG-DAgger (Kelly et al., 2019): behaviour cloning, continued online on the interventions.
defaults:
  - bc
  - _self_

name: hg_dagger
method: hg_dagger
