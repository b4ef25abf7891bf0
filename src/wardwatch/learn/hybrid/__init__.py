"""The hybrid detector: a C4.5 tree, and a second stage that is trained on the tree's out-of-fold scores."""
