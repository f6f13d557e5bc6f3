"""The Train screen: the form, beside the run that it started."""
