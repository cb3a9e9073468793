"""Whether what training promises still holds later in a log: python -m benchmarks.drift LOGS ANOMALY_OR_DATASETS..."""
