# Two shards on this machine. docs/cluster.md describes every key.
# path: ./data                 # left out: a temporary folder, removed on close
clusters:
  twoshard_onerepl:
    shards:
      - replicas: [node1]
      - replicas: [node2]
settings:
  distributed_product_mode: auto
