"""Reports on learned gains. Unlike a learner, they may read the model."""
