# REDQ's ensemble and update ratio. Too slow for real time on a CPU.
defaults:
  - rlpd
  - _self_

name: redq
critics: 10
target_critics: 2
updates_per_step: 20
