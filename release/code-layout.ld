/*
Keeps the code of each optional feature together, and apart from the code that every server runs.

The kernel maps a program's pages in blocks of 64 KiB or more, so code that never runs still takes memory
when it lies between functions that do. Each pattern matches part of a symbol in Rust's v0 mangling, where
a name follows its length. A pattern that stops matching costs only memory.
*/
SECTIONS {
  .text.optional : {
    /* Client commands, and the agent. */
    *(.text.*5setup* .text.*7explain* .text.*8plimsoll6status* .text.*8plimsoll4plan* .text.*13clap_complete*)
    *(.text.*8plimsoll5agent*)
    /* YAML, which a server in a pod never reads, and what kubeconfigs can ask for. */
    *(.text.*12serde_saphyr* .text.*13granit_parser* .text.*17annotate_snippets*)
    *(.text.*5socks* .text.*13help_template*)
    *(.text.*13jsonpath_rust* .text.*4pest* .text.*14regex_automata* .text.*12regex_syntax* .text.*12aho_corasick*)
    /* Triggers. */
    *(.text.*8triggers* .text.*7trigger* .text.*13scaled_object* .text.*4keda* .text.*6croner* .text.*10regex_lite*)
    *(.text.*14tokio_postgres* .text.*postgres_* .text.*5redis* .text.*7combine* .text.*amq_protocol*)
    *(.text.*5rsasl* .text.*4sha2* .text.*5tonic* .text.*9x509_cert*)
    /* Node autoscaling. */
    *(.text.*8plimsoll3aws* .text.*9aws_sigv4* .text.*9quick_xml* .text.*11cluster_api* .text.*10node_group*)
    *(.text.*7control5nodes* .text.*6policy5nodes* .text.*9placement* .text.*17placement_objects*)
    *(.text.*11start_nodes* .text.*10daemon_set* .text.*7storage*)
    /* Quotas, drains and scalers. */
    *(.text.*5quota*)
    *(.text.*7control5drain* .text.*6policy5drain*)
    *(.text.*8plimsoll6engine* .text.*6policy8replicas* .text.*13scaler_status* .text.*8plimsoll7sources*)
    *(.text.*12acceleration* .text.*8decision*)
    /* Custom metrics. */
    *(.text.*6custom* .text.*8external* .text.*7monitor*)
    /* Kubernetes' full types. The caches decode smaller ones. */
    *(.text.*11k8s_openapi*)
    /* Serde's buffered decoding, which only the optional features' types use. */
    *(.text.*ContentDeserializer* .text.*ContentRefDeserializer*)
    /* Backtraces. */
    *(.text.*5gimli* .text.*9addr2line* .text.*14rustc_demangle*)
  }
}
INSERT AFTER .text;
