"""SCOUT: a policy calls tools, checks each result, and leaves a wrong lead."""
