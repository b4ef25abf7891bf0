<!--
  For Wazuh 4. Copy to /var/ossec/etc/rules/ on the manager, and restart it.
  The parents are stock rules: 86600 matches any EVE line, and 86601 an alert.
-->
<group name="ids,wardwatch,">
  <!-- Incidents: severity 3, then 2 and 1. -->
  <rule id="119100" level="7">
    <if_sid>86601</if_sid>
    <field name="alert.signature">^WARDWATCH</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip). $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <rule id="119101" level="10">
    <if_sid>119100</if_sid>
    <field name="wardwatch.state">^open$</field>
    <field name="alert.severity">^2$</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip). $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <rule id="119102" level="12">
    <if_sid>119100</if_sid>
    <field name="wardwatch.state">^open$</field>
    <field name="alert.severity">^1$</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip). $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <!-- It alerted when it opened. Level 2 is below the default log_alert_level. -->
  <rule id="119103" level="2">
    <if_sid>119100</if_sid>
    <field name="wardwatch.state">^closed$</field>
    <description>$(alert.signature) has ended: $(src_ip) to $(dest_ip).</description>
    <options>no_full_log</options>
  </rule>

  <!-- Notices: any, then one about the sensor itself, and critical devices that fell silent. -->
  <rule id="119110" level="3">
    <if_sid>86600</if_sid>
    <field name="event_type">^notice$</field>
    <field name="wardwatch.kind">\w</field>
    <description>WARDWATCH $(wardwatch.sensor): $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <rule id="119111" level="7">
    <if_sid>119110</if_sid>
    <field name="wardwatch.kind">^sensor$</field>
    <description>WARDWATCH $(wardwatch.sensor): $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <rule id="119112" level="10">
    <if_sid>119110</if_sid>
    <field name="wardwatch.kind">^silent$</field>
    <description>WARDWATCH $(wardwatch.sensor): $(wardwatch.reason)</description>
    <options>no_full_log</options>
  </rule>

  <!-- Heartbeats: only the last one before a stop alerts. -->
  <rule id="119120" level="1">
    <if_sid>86600</if_sid>
    <field name="event_type">^heartbeat$</field>
    <field name="wardwatch.sensor">\w</field>
    <description>WARDWATCH $(wardwatch.sensor): heartbeat.</description>
    <options>no_full_log</options>
  </rule>

  <rule id="119121" level="7">
    <if_sid>119120</if_sid>
    <field name="wardwatch.running">^false$</field>
    <description>WARDWATCH $(wardwatch.sensor): the sensor has stopped.</description>
    <options>no_full_log</options>
  </rule>
</group>
