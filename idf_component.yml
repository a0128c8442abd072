version: "0.1.0"
description: "A language model's tokenizer, sampler and grammar, as heap-free C"
license: MIT
tags: [llm, tokenizer, grammar]
dependencies:
  idf: ">=5.1"
files:
  exclude: ["**/*"]
  include:
    - CMakeLists.txt
    - LICENSE
    - README.md
    - firmware/core/**/*
    - firmware/include/**/*
    - firmware/server/**/*
    - examples/esp_idf/CMakeLists.txt
    - examples/esp_idf/partitions.csv
    - examples/esp_idf/sdkconfig.defaults
    - examples/esp_idf/main/*
