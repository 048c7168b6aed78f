FROM node:22-bookworm AS build
WORKDIR /src
COPY . .
RUN npm run bundle -- /tmp \
 && mkdir /opt/penstock \
 && tar --extract --file /tmp/penstock-*.tar.gz --strip-components 1 --directory /opt/penstock

FROM debian:bookworm-slim
# The last two are for Kerberos.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates libsasl2-modules-gssapi-mit krb5-user \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/penstock /opt/penstock
RUN ln -s /opt/penstock/bin/penstock /usr/local/bin/penstock \
 && useradd --uid 1000 --create-home penstock
USER penstock
EXPOSE 9464
ENTRYPOINT ["penstock"]
CMD ["run", "/etc/penstock", "--http", "0.0.0.0:9464"]
