# HG-DAgger (Kelly et al., 2019): cloning, which then practises and also clones the takeovers.
defaults:
  - bc
  - _self_

name: hg_dagger
method: hg_dagger
