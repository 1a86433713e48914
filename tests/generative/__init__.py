"""Tests the promises on clusters that are made from a seed.

    stage         the control plane, with what every seed shares
    world, parts  one seed's objects
    snags         what some worlds add, on which a removal can hang
    request       the target and the consents
    disturbances  how the command is run; `changes` holds what others do meanwhile
    runs, census  what the command said, and what the cluster holds
    oracle        the judgement; `endings` holds the part about hangs and waits

Nothing here imports `teardown`, so that the oracle cannot share a mistake with the planner.
"""
