# Two nodes on PostgreSQL, behind nginx. It needs three secrets in .env: see docs/docker.md.
name: rankwire

x-node: &node
  build: .
  environment:
    RANKWIRE_API_KEY: ${RANKWIRE_API_KEY:?put it in .env, as docs/docker.md shows}
    RANKWIRE_JWT_SECRET: ${RANKWIRE_JWT_SECRET:?put it in .env, as docs/docker.md shows}
    PGPASSWORD: ${POSTGRES_PASSWORD:?put it in .env, as docs/docker.md shows}
  volumes:
    # A folder, because a mounted file would not show an editor's changes to `rankwire reload`.
    - ./deploy/config:/etc/rankwire:ro
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 90s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536

services:
  node1:
    <<: *node
    command: serve --config /etc/rankwire/rankwire.toml --advertise node1
    networks:
      default:
        ipv4_address: 172.30.74.11

  node2:
    <<: *node
    command: serve --config /etc/rankwire/rankwire.toml --advertise node2
    networks:
      default:
        ipv4_address: 172.30.74.12

  proxy:
    image: nginx:1.28
    ports:
      - ${RANKWIRE_LISTEN:-127.0.0.1:7400}:7400
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      node1:
        condition: service_healthy
      node2:
        condition: service_healthy
    restart: unless-stopped
    ulimits:
      nofile: 65536
    networks:
      default:
        ipv4_address: 172.30.74.2

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: rankwire
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env, as docs/docker.md shows}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rankwire]
      interval: 2s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 60s

# The addresses are fixed because the nodes trust the proxy's, and nginx looks up theirs only once.
networks:
  default:
    ipam:
      config:
        - subnet: 172.30.74.0/24
          gateway: 172.30.74.1
          ip_range: 172.30.74.128/25

volumes:
  postgres:
