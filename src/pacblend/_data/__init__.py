"""The one way in: from files, frames, arrays and Dask collections to a checked `Dataset`."""
