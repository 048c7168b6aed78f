# The job of Alibaba Cloud's Kafka-to-OSS tutorial, with typed columns and event-time folders.
pipelines:
  tutorial:
    source:
      kafka:
        brokers: ${BROKERS:-localhost:9092}
        topics: [kafka-test-topic]
        group: tutorial-to-oss
    decode: csv
    csv:
      columns:
        id: int
        name: string
        action: int
        productionId: int
        eventTime: long
    transforms:
      - module: ./to-line.ts
    time: { field: eventTime, unit: ms }
    sink:
      url: ${SINK_URL:-oss://my-bucket/oss_kafka_test}
      region: ${OSS_REGION:-cn-hangzhou}
      endpoint: ${OSS_ENDPOINT:-https://oss-cn-hangzhou.aliyuncs.com}
      timezone: Asia/Shanghai
