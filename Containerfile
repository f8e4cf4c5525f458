# release/image.sh builds this, from a directory that holds the static binary and the CA roots.
# The time zones are compiled into the binary.
FROM scratch
# For the servers of triggers and for AWS.
COPY ca-certificates.crt /etc/ssl/certs/
COPY plimsoll /plimsoll
LABEL org.opencontainers.image.title=plimsoll org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
EXPOSE 10250
ENTRYPOINT ["/plimsoll"]
