"""A simulated two-arm tabletop that stands in for the robot, so that the true ranking is known."""
