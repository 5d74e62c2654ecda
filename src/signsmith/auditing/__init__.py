"""Checks a finished run against its ledger. It is not called `audit`, which is the public function."""
