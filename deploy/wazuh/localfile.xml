<!-- Add to /var/ossec/etc/ossec.conf of the agent on the sensor's host, with the path of the file output. -->
<ossec_config>
  <localfile>
    <log_format>json</log_format>
    <location>/var/log/wardwatch/eve.json</location>
  </localfile>
</ossec_config>
