"""Posts a report to a pull request on GitHub or a merge request on GitLab."""
