"""The keywords of HAProxy 1.8 and later, grouped by their effect on a connection."""

from ..._parsing.lint import make_word_set

# Neutral keywords and options cannot prevent a connection from reaching its server.
NEUTRAL_KEYWORDS = make_word_set("""
    backlog bind-process capture clitcpka-cnt clitcpka-idle clitcpka-intvl clitimeout compression contimeout declare
    description email-alert error-log-format errorfile errorfiles errorloc errorloc302 errorloc303 force-persist
    fullconn grace guid hash-balance-factor hash-preserve-affinity hash-type http-error http-reuse
    http-send-name-header id ignore-persist load-server-state-from-file log log-format log-format-sd log-steps log-tag
    max-keep-alive-queue max-session-srv-conns maxconn persist retries retry-on server-state-file-name srvtcpka-cnt
    srvtcpka-idle srvtcpka-intvl srvtimeout stick stick-table timeout unique-id-format unique-id-header
    http-check tcp-check mode balance cookie default_backend disabled enabled .if .elif .else .endif .diag .notice
    .warning
""")
NEUTRAL_OPTIONS = make_word_set("""
    abortonclose accept-invalid-http-request accept-invalid-http-response accept-unsafe-violations-in-http-request
    accept-unsafe-violations-in-http-response allbackups checkcache clitcpka contstats disable-h2-upgrade
    dontlog-normal dontlognull forceclose forwarded forwardfor h1-case-adjust-bogus-client h1-case-adjust-bogus-server
    http-buffer-request http-drop-request-trailers http-drop-response-trailers http-ignore-probes http-keep-alive
    http-no-delay http-pretend-keepalive http-restrict-req-hdr-names http-server-close http-tunnel http-use-htx
    http-use-proxy-header httpclose httplog httpslog idle-close-on-response independent-streams log-health-checks
    log-separate-errors logasap nolinger originalto persist prefer-last-server redispatch socket-stats splice-auto
    splice-request splice-response srvtcpka tcp-smart-accept tcp-smart-connect tcpka tcplog
""")
# HAProxy ignores these in mode tcp.
HTTP_ONLY = make_word_set("""
    block http-after-response http-request http-response monitor monitor-uri redirect reqadd reqallow reqdel reqdeny
    reqiallow reqidel reqideny reqipass reqirep reqitarpit reqpass reqrep reqtarpit rspadd rspdel rspdeny rspidel
    rspideny rspirep rsprep stats use-fcgi-app
""")
# These affect the server selection, which makes every conclusion about the pool uncertain.
DIVERTING = make_word_set("dispatch external-check server-template transparent use-server")
PROXY = NEUTRAL_KEYWORDS | HTTP_ONLY | DIVERTING
PROXY |= make_word_set("""
    acl bind crt default-server filter monitor-net no option quic-initial rate-limit server source ssl-f-use
    tcp-request tcp-response use_backend default .alert
""")
OPTIONS = NEUTRAL_OPTIONS | make_word_set("""
    external-check http_proxy httpchk ldap-check mysql-check pgsql-check redis-check smtpchk spop-check ssl-hello-chk
    tcp-check transparent
""")
TIMEOUTS = make_word_set("""
    check client client-fin client-hs connect http-keep-alive http-request queue server server-fin tarpit tunnel
""")

# Options of a server line. The first two groups are modelled or neutral.
SERVER_FLAGS = make_word_set("""
    allow-0rtt backup check check-send-proxy check-ssl disabled enabled force-tlsv12 force-tlsv13 no-agent-check
    no-backup no-check no-check-send-proxy no-check-ssl no-send-proxy no-send-proxy-v2 no-send-proxy-v2-ssl
    no-send-proxy-v2-ssl-cn no-ssl no-ssl-reuse no-sslv3 no-tfo no-tls-tickets no-tlsv10 no-tlsv11 non-stick send-proxy
    send-proxy-v2 send-proxy-v2-ssl send-proxy-v2-ssl-cn ssl ssl-reuse stick strict-maxconn tfo tls-tickets
""")
SERVER_VALUES = make_word_set("""
    agent-addr agent-inter agent-port agent-send alpn ca-file check-sni cookie crl-file crt downinter error-limit fall
    fastinter guid hash-key id init-addr init-state inter log-bufsize log-proto max-reuse maxconn maxqueue minconn npn
    observe on-error on-marked-down on-marked-up pool-conn-name pool-low-conn pool-max-conn pool-purge-delay port
    proxy-v2-options resolve-net resolve-opts resolve-prefer resolvers rise shard slowstart sni ssl-min-ver tcp-ut
    track verify verifyhost weight ws
""")
OTHER_SERVER_FLAGS = make_word_set("""
    agent-check check-reuse-pool check-via-socks4 force-sslv3 force-tlsv10 force-tlsv11 no-check-reuse-pool
    no-renegotiate no-tlsv12 no-tlsv13 renegotiate
""")
OTHER_SERVER_VALUES = make_word_set("""
    addr check-alpn check-pool-conn-name check-proto ciphers ciphersuites client-sigalgs curves idle-ping interface
    namespace proto redir sigalgs socks4 source ssl-max-ver usesrc
""")

# The modelled or neutral options of a bind line without ssl.
BIND_FLAGS = make_word_set("accept-proxy defer-accept ssl tfo transparent v4v6 v6only")
BIND_VALUES = make_word_set(
    "backlog guid-prefix id interface maxconn mss name namespace nice process shards tcp-ut thread"
)
