# JSON orders to a Hive-style table of Parquet files, with a folder for each hour of event time.
pipelines:
  orders:
    source:
      kafka:
        brokers: ${BROKERS:-localhost:9092}
        topics: [orders]
        group: orders-to-parquet
    decode: json
    transforms:
      - filter: status != 'test'
      - remove: customer.email
    time: { field: created_at, unit: ms }
    sink:
      url: ${SINK_URL:-oss://my-bucket/orders}
      region: ${OSS_REGION:-cn-hangzhou}
      endpoint: ${OSS_ENDPOINT:-https://oss-cn-hangzhou.aliyuncs.com}
      path: dt={time:yyyy-MM-dd}/hour={time:HH}
      format: parquet
      schema:
        id: long
        created_at: timestamp(ms)
        status: string
        total: decimal(18,2)
        customer: { id: long, country: string }
        items: [{ sku: string, quantity: int }]
      # A field that producers add later gets a column, not a dead letter.
      undeclared: infer
