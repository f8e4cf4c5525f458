{{- /* `helm template` and GitOps tools do not show the notes, so the warnings are comments here too. */ -}}
{{- include "plimsoll.include" (list . "plimsoll.warnings") | replace "\n" "\n# " }}
