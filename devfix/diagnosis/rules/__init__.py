"""One file per rule. `devfix.diagnosis.catalog.RuleModule` says what a file holds."""
