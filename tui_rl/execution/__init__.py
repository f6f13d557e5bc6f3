"""Running jobs: sessions, workers on threads, in processes and on a cluster, and signals."""
