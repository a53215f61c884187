# peg_insert with a thin socket, 8 distractors, changing light, noisy sensors and late cameras.
defaults: [peg_insert, _self_]

name: peg_insert_cluttered
scene: {name: peg_insert_cluttered}
