"""Statistics, losses and optimisers: arrays in, a result out."""
