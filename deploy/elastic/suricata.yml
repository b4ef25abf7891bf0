# Filebeat's modules.d/suricata.yml on the sensor's host, with the path of the file output.
- module: suricata
  eve:
    enabled: true
    var.paths: ["/var/log/wardwatch/eve.json"]
