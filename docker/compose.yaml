# weir and PostgreSQL, with the Weibo example:
#   docker compose -f docker/compose.yaml up --build
#   curl localhost:8080/v1/queues/weibo/rows -d '{"uid": 7, "content": "hello"}'

services:
  weir:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DATABASE_URL: postgresql://weir@postgres/weir
      PGPASSWORD: ${POSTGRES_PASSWORD:-weir}
      # No token is needed while the port is published on loopback alone. Set one before you widen it.
      WEIR_ALLOW_ANONYMOUS: "true"
      WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:-}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - journal:/var/lib/weir
      - ../sql/examples/weibo.ini:/etc/weir/weir.ini:ro
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s # longer than drain_timeout
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: weir
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-weir}
    volumes:
      - database:/var/lib/postgresql/data
      - ../sql/examples/weibo.sql:/docker-entrypoint-initdb.d/weibo.sql:ro
    healthcheck:
      # Over TCP, which the server opens only once the table has been made.
      test: pg_isready -h 127.0.0.1 -U weir
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  journal:
  database:
