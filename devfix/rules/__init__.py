"""One file per rule. `devfix.plan.catalog.RuleModule` says what a file holds."""
