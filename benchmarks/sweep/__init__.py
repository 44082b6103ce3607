"""Every public model's fit and answer beside its peers', on shapes of data of many kinds."""
