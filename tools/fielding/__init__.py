"""The trials behind tools/field-trials."""
