<!-- Its best case: nothing on disk, no advisories, no JMX. Debian's package lacks a library that MQTT needs. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" persistent="false" advisorySupport="false" useJmx="false">
    <transportConnectors>
      <transportConnector name="stomp" uri="stomp://127.0.0.1:19032?transport.tcpNoDelay=true"/>
    </transportConnectors>
  </broker>
</beans>
