# Check this file with `penstock validate`, run it with `penstock run`, and apply a change to a
# running daemon with `penstock reload`. Settings that are commented out are optional.
#
# For completion in an editor, run `penstock schema > penstock.schema.json` here and remove the
# first `# ` of the next line.
# # yaml-language-server: $schema=penstock.schema.json

# memory: 256MiB # for records on their way, in all pipelines
# workers: 2 # default: the number of cores, at most 8

pipelines:
  orders:
    source:
      kafka:
        brokers: ${KAFKA_BROKERS:-localhost:9092}
        topics: [orders]
        group: orders-to-oss # daemons that share a group share the work
        # start: earliest # with no offset yet; or latest, committed, a time
        # profile: sasl-tls # reads KAFKA_USERNAME and KAFKA_PASSWORD

    # decode: json # default: raw, which leaves values as they are
    # time: { field: created_at, unit: ms } # default: Kafka's timestamp
    # transforms:
    #   - remove: [card_number]

    sink:
      # Keys come from ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET, or from the
      # machine's RAM role. To try it without a bucket, use file:///var/tmp/orders.
      url: oss://my-bucket/orders # or s3://
      # region: cn-hangzhou # found by itself on ECS
      # path: dt={time:yyyy-MM-dd} # default: {time:yyyy-MM-dd--HH}
      # timezone: Asia/Shanghai # default: UTC
      # format: jsonl # default: lines; or iceberg (a table), parquet, csv, envelope
      # compression: gzip # default: none; or zstd

    # checkpoint: 30s # how long records wait before they are visible
