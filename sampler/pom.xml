<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.backdrift</groupId>
    <artifactId>backdrift-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>backdrift-sampler</artifactId>
  <description>Schedules, rules, plans and the sampling loop</description>

  <dependencies>
    <dependency>
      <groupId>dev.backdrift</groupId>
      <artifactId>backdrift-kernel</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
