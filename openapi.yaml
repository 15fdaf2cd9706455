openapi: 3.1.0
info: {title: weir, version: 0.1.0}
paths: {}
