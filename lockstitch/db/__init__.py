"""The engine, transactions, the outbox of signals and the migrations."""
