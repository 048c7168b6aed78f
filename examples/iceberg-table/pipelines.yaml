# JSON orders to an Iceberg table with a partition for each day. `penstock cat pipelines.yaml` prints its rows.
pipelines:
  orders:
    source:
      kafka:
        brokers: ${BROKERS:-localhost:9092}
        topics: [orders]
        group: orders-to-table
    decode: json
    transforms:
      - filter: status != 'test'
    sink:
      url: ${SINK_URL:-oss://my-bucket/lake}
      region: ${OSS_REGION:-cn-hangzhou}
      endpoint: ${OSS_ENDPOINT:-https://oss-cn-hangzhou.aliyuncs.com}
      format: iceberg
      schema:
        id: long
        created_at: timestamp
        total: decimal(18,2)
      # Other fields get columns as they appear.
      undeclared: infer
      table:
        name: shop.orders
        partitionBy: [day(created_at)]
        # With no catalog, the table lies under `url`, and only Penstock may write it. For OSS Tables:
        # catalog:
        #   uri: https://cn-hangzhou.oss-tables.aliyuncs.com/iceberg
        #   warehouse: acs:osstables:cn-hangzhou:1234567890:bucket/lake
