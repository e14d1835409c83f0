"""The one door: from files, frames, arrays and Dask collections to a checked `Dataset`."""
