"""The interfaces of other engines, on Ulna."""
