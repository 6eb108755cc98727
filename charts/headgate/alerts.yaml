# Prometheus rules. The chart wraps them in a PrometheusRule; Prometheus can also load this file as it is.
groups:
  - name: headgate
    rules:
      - alert: HeadgateRouteFailing
        # An error page may give a failure another status. Those that a firing alert explains are subtracted: a fault
        # that keeps coming and going fires none.
        expr: |
          sum by (gateway, namespace, route) (
            sum by (gateway, namespace, route) (
              rate(headgate_requests_total{route!="", code=~"5.."}[5m])
                or rate(headgate_request_errors_total{route!="", code!~"5..", error!~"http_request_.*|destination_not_found"}[5m])
            ) or (
              -rate(headgate_request_errors_total{error=~"destination_unavailable|proxy_configuration_error"}[5m])
                and on (kind, namespace, route) (
                  headgate_route_degraded{reason!="InvalidListener"}
                    and on (gateway, listener, reason) ALERTS{alertname="HeadgateListenerFailing", alertstate="firing"}
                  or headgate_route_degraded
                    and on (namespace, backend) ALERTS{alertname="HeadgateBackendHasNoEndpoints", alertstate="firing"}
                  or ALERTS{alertname="HeadgateRouteDegraded", alertstate="firing"}
                )
            )
          ) / sum by (gateway, namespace, route) (rate(headgate_requests_total{route!=""}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.namespace }}/{{ $labels.route }} fail."
          description: headgate_request_errors_total has the cause of those that the proxy generated. The rest come from a backend.
      - alert: HeadgateRouteInvalid
        expr: max by (kind, namespace, route, reason) (headgate_route_faults) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.route }} reports {{ $labels.reason }}."
          description: "For the cause and the fix, run: kubectl describe {{ $labels.kind }} -n {{ $labels.namespace }} {{ $labels.route }}"
      - alert: HeadgateListenerFailing
        expr: |
          count by (gateway, listener, reason) (
            max by (gateway, listener, reason, kind, namespace, route) (headgate_route_degraded{listener!=""})
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Listener {{ $labels.listener }} of {{ $labels.gateway }} fails the traffic of {{ $value }} route(s): {{ $labels.reason }}."
          description: Describe the Gateway, or the ListenerSet that the listener's name starts with. For InvalidPolicy, describe its TrafficPolicies.
      - alert: HeadgateBackendHasNoEndpoints
        expr: |
          count by (namespace, backend) (max by (namespace, backend, kind, route) (headgate_route_degraded{backend!=""}))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.backend }} has no ready endpoint, which fails {{ $value }} route(s) in {{ $labels.namespace }}."
          description: Check that its Pods are ready, and that the Service's selector and ports match them.
      - alert: HeadgateRouteDegraded
        expr: max by (kind, namespace, route, reason) (headgate_route_degraded{listener="", backend=""})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.route }} is accepted, but fails traffic: {{ $labels.reason }}."
          description: "For the cause and the fix, run: headgate status -n {{ $labels.namespace }}"
      - alert: HeadgateBackendDown
        # A replica that sends a backend nothing has ejected nothing, and an ejection lapses until the next failures.
        expr: |
          count by (namespace, backend) (
            sum without (state) (min_over_time(headgate_backend_endpoints{state!="unhealthy"}[2m])) == 0
              and sum without (state) (max_over_time(headgate_backend_endpoints{state="unhealthy"}[2m])) > 0
          ) unless sum by (namespace, backend) (headgate_backend_endpoints{state="healthy"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Every endpoint of {{ $labels.backend }} is unhealthy."
          description: They fail their health checks, or a proxy keeps ejecting them. headgate_request_errors_total has the cause.
      - alert: HeadgateCertificateExpiring
        expr: min by (gateway, listener) (headgate_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A certificate of listener {{ $labels.listener }} of {{ $labels.gateway }} expires within a week."
          description: Put a new certificate in its Secret. No restart is needed.
      - alert: HeadgateHostCertificateExpiring
        expr: min by (gateway, host) (headgate_host_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The certificate of the Ingress host {{ $labels.host }} expires within a week."
          description: Put a new certificate in its Secret. No restart is needed.
      - alert: HeadgateCertificateSecretInvalid
        expr: max by (gateway, listener, secret) (headgate_certificate_secret_invalid{serving="last_good"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Listener {{ $labels.listener }} of {{ $labels.gateway }} serves the last good certificate of Secret {{ $labels.secret }}."
          description: The Secret holds no usable key pair, so a proxy that starts now has none. The listener's ResolvedRefs condition gives the fix.
      - alert: HeadgateCertificateUnavailable
        expr: max by (gateway, listener, secret) (headgate_certificate_secret_invalid{serving="none"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A proxy of {{ $labels.gateway }} has no certificate from Secret {{ $labels.secret }} for listener {{ $labels.listener }}."
          description: It started after the Secret turned invalid, or the last good certificate has expired. The listener's ResolvedRefs condition gives the fix.
      - alert: HeadgateWatchDown
        expr: min by (job, instance) (headgate_watch_healthy) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot watch the API server."
          description: It serves the last routes and endpoints that it saw. Its log has the cause.
      - alert: HeadgateNoLeader
        expr: max by (job) (headgate_leader) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No replica of Headgate holds the Lease.
          description: Traffic is served, but no status is written and no Gateway gets a Service.
      - alert: HeadgateMemoryBudgetHigh
        expr: max by (job, instance) (headgate_memory_used_bytes / headgate_memory_budget_bytes) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A thread of {{ $labels.instance }} holds {{ $value | humanizePercentage }} of its memory budget."
          description: The route that holds the most is refused from 67%. Look for a hung backend, or add replicas or memory.
      - alert: HeadgateSheddingLoad
        expr: sum by (job, instance) (increase(headgate_memory_shed_total{kind=~"new_request|request|connection"}[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is refusing or closing requests or connections to stay within its memory budget."
          description: Its log names the route that holds the most. Fix that route's backend, or add replicas or memory.
      - alert: HeadgateProxyThreadRestarting
        expr: increase(headgate_proxy_thread_restarts_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has replaced a proxy thread, whose connections were lost."
          description: Its log names the error, or the plugin that blocked the thread.
