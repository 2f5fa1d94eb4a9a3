"""`--portable`: plans the rewrites, verifies them and reports them."""
