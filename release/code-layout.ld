/*
Keeps the code of each optional feature together, and apart from the code that every server runs.

The kernel maps a program's pages in blocks of 64 KiB or more, so code that never runs still takes memory
when it lies between functions that do. Each pattern matches part of a symbol in Rust's v0 mangling, where
a name follows its length. A function goes to the first line that matches it. A pattern that stops matching
costs only memory.
*/
SECTIONS {
  /* Every server runs these, although a later line may match them too. */
  .text.shared : {
    /* Generic code, of which the compiler keeps one copy under any of its names. */
    *(.text.*13drop_in_place* .text.*9drop_slow* .text.*7raw_vec* .text.*7type_id* .text.*8hash_one*)
    *(.text._RINvMNtCs*4core3str* .text._RNvM*11collections5btree4node* .text._RINvM*11collections5btree4node*)
    *(.text._RNvX*5alloc3vec*4Drop4drop* .text._RNv?NtNtCs*4http6header* .text._RNv?s*_NtNtCs*4http6header3map*)
    *(.text._RNvXs*4core3fmtR[et]*)
    *(.text.*14TwoWaySearcher* .text.*13SplitInternal* .text.*5slice5index* .text.*14slice_contains*)
    *(.text.*18allocate_for_slice* .text.*17shallow_clone_vec* .text.*14reserve_rehash* .text.*10dying_next*)
    *(.text.*4sync4once* .text.*9once_lock* .text.*10map_future* .text.*10begin_list* .text.*10iter_after*)
    /* The flags, and what is set up before it is known to be needed. */
    *(.text.*3cli5serve* .text.*12clap_builder7builder* .text.*12clap_builder4util* .text.*11arg_matches*)
    *(.text._RNvX*8plimsoll*7FromStr8from_str* .text.*12object_cache*7Default7default* .text.*14expire_queries*)
    /* The Kubernetes types that a server reads in full. */
    *(.text.*12coordination* .text.*13authorization2v1* .text.*2v110config_map* .text.*11object_meta*)
    *(.text.*12node_address* .text.*21node_daemon_endpoints*)
  }
  .text.optional : {
    /* Client commands, and the agent. */
    *(.text.*5setup* .text.*7explain* .text.*8plimsoll6status* .text.*8plimsoll4plan* .text.*13clap_complete*)
    *(.text.*8plimsoll5agent* .text.*11termination* .text.*12report_usage* .text.*16WatchedContainer*)
    /* YAML, which a server in a pod never reads, and what kubeconfigs can ask for. */
    *(.text.*12serde_saphyr* .text.*13granit_parser* .text.*17annotate_snippets*)
    *(.text.*5socks* .text.*13help_template*)
    *(.text.*13jsonpath_rust* .text.*4pest* .text.*14regex_automata* .text.*12regex_syntax* .text.*12aho_corasick*)
    *(.text.*5regex8builders* .text.*16RefreshableToken* .text.*4idna* .text.*3url6parser*)
    /* Triggers. */
    *(.text.*8triggers* .text.*7trigger* .text.*13scaled_object* .text.*4keda* .text.*6croner* .text.*10regex_lite*)
    *(.text.*14tokio_postgres* .text.*postgres_* .text.*5redis* .text.*7combine* .text.*amq_protocol*)
    *(.text.*5rsasl* .text.*4sha2* .text.*5tonic* .text.*9x509_cert* .text.*9jiff_core2tz*)
    /* Node autoscaling. */
    *(.text.*8plimsoll3aws* .text.*9aws_sigv4* .text.*9quick_xml* .text.*11cluster_api* .text.*10node_group*)
    *(.text.*7control5nodes* .text.*6policy5nodes* .text.*9placement* .text.*17placement_objects*)
    *(.text.*10daemon_set* .text.*7storage* .text.*15placement_cache* .text.*17disruption_budget*)
    /* Quotas, drains and scalers. */
    *(.text.*5quota*)
    *(.text.*7control5drain* .text.*6policy5drain*)
    *(.text.*8plimsoll6engine* .text.*6policy8replicas* .text.*13scaler_status* .text.*8plimsoll7sources*)
    *(.text.*12acceleration* .text.*8decision*)
    *(.text.*16hpa_acceleration* .text.*5model7scaling* .text.*14write_statuses*)
    *(.text.*5kinds3hpa* .text.*5kinds10autoscaler* .text.*5kinds6scaler* .text.*5kinds8workload* .text.*5kinds7service*)
    *(.text.*7cluster6client* .text.*9kube_core7dynamic* .text.*11kube_client9discovery*)
    /* Custom metrics. */
    *(.text.*6custom* .text.*8external* .text.*7monitor*)
    /* Kubernetes' full types. The caches decode smaller ones. */
    *(.text.*11k8s_openapi*)
    /* Serde's buffered decoding, which only the optional features' types use. */
    *(.text.*ContentDeserializer* .text.*ContentRefDeserializer*)
    /* Serde's decoding of a struct from a list or from bytes, and what TLS needs only for old servers. */
    *(.text.*9visit_seq* .text.*11visit_bytes*)
    *(.text.*6rustls*5tls12* .text.*6rustls*3ech* .text.*6webpki3crl*)
    /* Errors and backtraces. */
    *(.text.unlikely* .text.*3fmt5Debug3fmt* .text.*5error5Error* .text.*9expecting*)
    *(.text.*5gimli* .text.*9addr2line* .text.*14rustc_demangle* .text.*11miniz_oxide*)
    /* The parts of glibc for name resolution, loading libraries, locales and formatting. */
    *libc.a:ns[s_c]*(.text) *libc.a:res*(.text) *libc.a:getaddrinfo*(.text)
    *libc.a:dl-*(.text) *libc.a:gconv*(.text) *libc.a:*locale*(.text)
    *libc.a:*scanf*(.text) *libc.a:*printf*(.text) *libc.a:strto[dfl]*(.text)
  }
}
INSERT AFTER .text;
